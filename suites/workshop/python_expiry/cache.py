import time


class Cache:
    def __init__(self, clock=time.monotonic):
        self._clock = clock
        self._started = clock()
        self._values = {}

    def put(self, key, value):
        self._values[key] = value

    def get(self, key, default=None):
        return self._values.get(key, default)

    def age(self):
        return self._clock() - self._started

    def __len__(self):
        return len(self._values)
