from chronicle.engine.scheduling.timer_queue import TimerQueue


def test_items_of_one_time_keep_their_order_when_a_later_one_is_removed():
    queue, doomed = TimerQueue(), "doomed"
    queue.add(10, doomed)
    queue.add(5, "first")
    queue.remove([doomed])
    queue.add(5, "second")
    assert [queue.pop(), queue.pop()] == ["first", "second"]
