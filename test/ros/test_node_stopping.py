"""A drive's global map outlives the node, its second process and a full disk."""

import os
import resource
import signal
import time
from dataclasses import replace

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2; `make test` provides it")

from std_srvs.srv import Trigger

from dev import processes
from dev.live_node import LiveNode
from dev.saved_maps import covers
from mambamap_ros.export.map_files import NAMES
from mambamap_ros.ros.global_map import saving
from mambamap_ros.ros.global_map.keeper import MapKeeper
from mambamap_ros.ros.parameters import Parameters

from support import FIXTURES
from support.disk import contents, plant
from support.invented_roads import STREET, drive, straight
from support.live_drive import Drive

TINY = {"model": FIXTURES / "format-1" / "model.safetensors", "min_score": 0}


def limit_files(pids, size):
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_the_map_survives_its_process_a_failed_save_and_sigterm_to_the_group(tmp_path):
    with LiveNode(tmp_path / "log", own_session=True, autosave_period=3600, **TINY) as node:
        vehicle = Drive(node, "")
        first = vehicle.go(15)[0]
        assert node.call("save_global_map").success
        for pid in processes.children(node.process.pid):
            processes.kill(pid)
        last = vehicle.go(15)[-1]
        vehicle.told("mapping", "a new one takes over", 0)
        second = node.call("save_global_map")
        assert second.success and covers(tmp_path / second.message, first, last)

        others, saved = processes.children(node.process.pid), contents(tmp_path / "maps")
        limit_files(others, (tmp_path / second.message / "lanelet2_map.osm").stat().st_size // 2)
        refused = node.call("save_global_map")
        assert not refused.success and f"cannot write {tmp_path}" in refused.message
        assert contents(tmp_path / "maps") == saved
        limit_files(others, resource.RLIM_INFINITY)

        for pid in others:  # So that the save is still under way.
            os.kill(pid, signal.SIGSTOP)
        client = node.peer.create_client(Trigger, "/mambamap/save_global_map")
        node.wait_until(client.service_is_ready)
        client.call_async(Trigger.Request())
        last = vehicle.go(15)[-1]
        os.killpg(node.process.pid, signal.SIGTERM)
        os.killpg(node.process.pid, signal.SIGCONT)
        assert node.process.wait(60) == 0 and "Traceback" not in node.log

    (autosaved,) = (tmp_path / "maps" / "autosave").iterdir()
    assert covers(autosaved, first, last) and f"global map saved in {autosaved}" in node.log
    assert not covers(tmp_path / second.message, last)
    assert [sorted(contents(each)) for each in (tmp_path / "maps").glob("2*")] == [list(NAMES)] * 3


def test_a_crash_of_the_node_costs_no_map_and_leaves_no_process(tmp_path):
    with LiveNode(tmp_path / "log", autosave_period=1, **TINY) as node:
        vehicle = Drive(node, "")
        maps = vehicle.go(10)
        node.wait_until(lambda: covers(tmp_path / "maps" / "autosave", maps[0], maps[-1]), 60, poll=0.2)
        maps += vehicle.go(15)
        assert node.call("save_global_map").success  # Every map has been merged by now.
        others = processes.children(node.process.pid)
        processes.kill(node.process.pid)
        while any(map(processes.is_running, others)):
            time.sleep(0.05)
    assert covers(tmp_path / "maps" / "autosave", maps[0], maps[-1])


def autosaved(folder, **parameters):
    keeper = MapKeeper(Parameters(save_folder=str(folder), **parameters))
    for local_map in drive(STREET, straight(0, 10)):
        keeper.add(local_map)
    return keeper, keeper.autosave()


def test_the_oldest_autosaves_make_room_and_nothing_else_does(tmp_path, monkeypatch):
    names = (f"autosave/2030-01-0{day}_00-00-00_0000" for day in range(1, 6))
    monkeypatch.setattr("mambamap_ros.ros.global_map.keeper.new_autosave_folder", lambda parent: parent / next(names))
    keeper, oldest = autosaved(tmp_path, autosave_limit_mb=2)
    asked_for, planted = keeper.save(), plant(oldest, "notes.txt")
    later = [autosaved(tmp_path, autosave_limit_mb=2)[1] for _ in range(4)]
    assert sorted(oldest.parent.iterdir()) == [oldest, *later[2:]] and contents(oldest) == planted
    assert sorted(contents(asked_for)) == list(NAMES)


def test_an_autosave_that_the_user_has_edited_is_left_and_another_begun(tmp_path):
    keeper, edited = autosaved(tmp_path)
    planted, (*_, last) = plant(edited, "lanelet2_map.osm"), drive(STREET, straight(0, 15))
    keeper.add(last)
    assert covers(keeper.autosave(), last) and contents(edited).items() >= planted.items()


def test_autosave_can_be_switched_off(tmp_path):
    keeper, folder = autosaved(tmp_path, autosave_limit_mb=0)
    assert folder is keeper.autosave(at_end=True) is None and not contents(tmp_path)


def test_a_parked_vehicle_writes_nothing_and_a_cleared_map_is_kept(tmp_path):
    keeper, folder = autosaved(tmp_path)
    written = (folder / NAMES[0]).stat()
    *_, last = drive(STREET, straight(0, 10))
    keeper.add(replace(last, stamp_ns=last.stamp_ns + 10**8))
    assert keeper.autosave() == folder and os.path.samestat(written, (folder / NAMES[0]).stat())
    keeper.clear()
    keeper.add(last)
    assert keeper.autosave() != folder and covers(folder, last) and len(list(tmp_path.glob(saving._AUTOSAVES))) == 2
