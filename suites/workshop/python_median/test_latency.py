import unittest

from latency import median


class Median(unittest.TestCase):
    def test_sorted(self):
        assert median([1, 2, 9]) == 2

    def test_unsorted(self):
        assert median([40, 10, 20]) == 20
