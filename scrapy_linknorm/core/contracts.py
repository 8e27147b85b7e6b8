"""``scrapy check``, which counts a callback's output before any middleware sees it."""

from typing import Any

from scrapy import Request
from scrapy.contracts import ContractsManager
from scrapy.http import Response


class _WithoutDroppedLinks:
    """Mixed into the class of the ``@returns`` contract."""

    def __init__(self, method: Any, *args: Any) -> None:
        self._crawler = method.__self__.crawler
        super().__init__(method, *args)  # type: ignore[call-arg]

    def pre_process(self, response: Response) -> None:
        self._response = response
        if inherited := getattr(super(), "pre_process", None):
            inherited(response)

    def post_process(self, output: list[Any]) -> None:
        # Spiders with and without the plugin are checked in one process.
        if plugin := vars(self._crawler).get("_linknorm"):
            # In place, so that a second contract does not count the same drops again.
            output[:] = [
                entry
                for entry in output
                if not isinstance(entry, Request) or plugin.requests.process(entry, self._response)
            ]
        super().post_process(output)  # type: ignore[misc]


def count_as_a_crawl_would() -> None:
    """The command loads its contracts before any add-on, so a setting would come too late."""
    contract = ContractsManager.contracts.get("returns")
    if contract and not issubclass(contract, _WithoutDroppedLinks):
        bases = (_WithoutDroppedLinks, contract)
        ContractsManager.contracts["returns"] = type(contract.__name__, bases, {})
