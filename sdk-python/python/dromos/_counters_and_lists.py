"""The counter and list calls."""

from dromos._native import Calls


class CounterAndListCalls:
    """The counters and lists that the GameServer declares. Reads include writes that are not yet stored."""

    _calls: Calls

    def get_counter_count(self, key: str) -> int:
        """Returns the count of the counter `key`."""
        return self._calls.get_counter_count(key).wait()

    def get_counter_capacity(self, key: str) -> int:
        """Returns the capacity of the counter `key`."""
        return self._calls.get_counter_capacity(key).wait()

    def increment_counter(self, key: str, amount: int) -> None:
        """Adds `amount`, which must not be negative, to a count. Fails if the result would exceed the capacity."""
        self._calls.increment_counter(key, amount).wait()

    def decrement_counter(self, key: str, amount: int) -> None:
        """Subtracts `amount`, which must not be negative, from a count. Fails if the result would be negative."""
        self._calls.decrement_counter(key, amount).wait()

    def set_counter_count(self, key: str, amount: int) -> None:
        """Sets the count to `amount`, which must be from zero to the capacity."""
        self._calls.set_counter_count(key, amount).wait()

    def set_counter_capacity(self, key: str, amount: int) -> None:
        """Sets a counter's capacity. A count above `amount` is clamped to it."""
        self._calls.set_counter_capacity(key, amount).wait()

    def get_list_capacity(self, key: str) -> int:
        """Returns the maximum number of values in the list `key`."""
        return self._calls.get_list_capacity(key).wait()

    def set_list_capacity(self, key: str, amount: int) -> None:
        """Sets a list's capacity, up to the sidecar's limit (1000 by default). Truncates a longer list."""
        self._calls.set_list_capacity(key, amount).wait()

    def list_contains(self, key: str, value: str) -> bool:
        """Returns whether the list `key` contains `value`."""
        return self._calls.list_contains(key, value).wait()

    def get_list_length(self, key: str) -> int:
        """Returns the number of values in the list `key`."""
        return self._calls.get_list_length(key).wait()

    def get_list_values(self, key: str) -> list[str]:
        """Returns the values of the list `key`, oldest first."""
        return self._calls.get_list_values(key).wait()

    def append_list_value(self, key: str, value: str) -> None:
        """Appends `value`. Fails if the list is full or already contains it."""
        self._calls.append_list_value(key, value).wait()

    def delete_list_value(self, key: str, value: str) -> None:
        """Removes `value`. Fails if the list does not contain it."""
        self._calls.delete_list_value(key, value).wait()
