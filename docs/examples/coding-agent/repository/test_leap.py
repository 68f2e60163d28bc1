from leap import is_leap


def test_centuries():
    assert is_leap(2000) and not is_leap(1900)
