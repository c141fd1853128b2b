cmake_minimum_required(VERSION 3.16)
project(mambamap_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/MapElement.msg msg/VectorMap.msg DEPENDENCIES geometry_msgs std_msgs)
# It exports NumPy's include folder, which CMake refuses when that lies in a .venv in this checkout.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_target_properties(${PROJECT_NAME}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# rosidl has already installed a Python package of this name, so ours is laid over it, after it.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ config models DESTINATION "${python_dir}/${PROJECT_NAME}"
  PATTERN "__pycache__" EXCLUDE)
install(PROGRAMS scripts/mambamap scripts/mambamap_node DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY examples launch DESTINATION share/${PROJECT_NAME})
install(FILES config/fastdds.xml config/fastdds_loopback.xml config/foxglove.json config/mambamap.rviz config/node.yaml
  DESTINATION share/${PROJECT_NAME}/config)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
