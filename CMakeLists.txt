cmake_minimum_required(VERSION 3.16)
project(mambamap_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Crossed.msg msg/Lane.msg msg/LaneMap.msg msg/LaneSide.msg msg/MapElement.msg msg/StopLine.msg msg/VectorMap.msg
  DEPENDENCIES geometry_msgs std_msgs)
# It exports NumPy's include folder, which CMake refuses when that lies in a .venv in this checkout.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_target_properties(${PROJECT_NAME}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# rosidl has already installed a Python package of this name, so ours is laid over it, after it.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ config models msg DESTINATION "${python_dir}/${PROJECT_NAME}"
  PATTERN "__pycache__" EXCLUDE)
# With a .venv beside this file, our programs use its Python. Nothing need be activated, so no other node sees it.
set(venv_python "${CMAKE_CURRENT_SOURCE_DIR}/.venv/bin/python")
foreach(program mambamap mambamap_node)
  configure_file(scripts/${program} programs/${program} COPYONLY)
  if(EXISTS "${venv_python}" AND NOT venv_python MATCHES " ")  # The first line of a script cannot hold a space.
    file(READ scripts/${program} text)
    string(REPLACE "/usr/bin/env python3" "${venv_python}" text "${text}")
    file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/programs/${program}" "${text}")
  endif()
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/programs/${program}" DESTINATION lib/${PROJECT_NAME})
endforeach()
install(DIRECTORY examples launch DESTINATION share/${PROJECT_NAME})
install(FILES config/fastdds.xml config/fastdds_loopback.xml config/foxglove.json config/mambamap.rviz config/node.yaml
  DESTINATION share/${PROJECT_NAME}/config)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
