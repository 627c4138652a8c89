"""Calls on daemon threads."""

import queue
import signal
import threading
import time

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.threads import start_thread


def test_start_thread_with_timeout_raises_until_result_exists():
    done = threading.Event()
    wait_for_result = start_thread(lambda: done.wait(30))
    start_time = time.monotonic()
    with pytest.raises(queue.Empty):
        wait_for_result(0.25)
    assert time.monotonic() - start_time >= 0.25
    done.set()
    assert wait_for_result() is True


def test_start_thread_signal_on_worker_interrupts_main_thread():
    stop, ended = threading.Event(), threading.Event()

    def send_signal():
        # Give the main thread time to block on the result.
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        stop.wait(20)
        ended.set()

    previous_handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            start_thread(send_signal)()
        assert not ended.is_set()
    finally:
        signal.signal(signal.SIGUSR1, previous_handler)
        stop.set()
