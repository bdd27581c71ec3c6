"""`azure/`: OpenAI's formats, at a customer's own resource."""

import os
import re
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlencode

from listbias.errors import InputError
from listbias.harness.providers import openai_api
from listbias.harness.providers.remote import Remote


class Azure(Remote):
    """Takes the resource's endpoint, or any longer URL that Azure's portal shows for it."""

    def _client(self, **options: Any) -> tuple[Any, str]:
        if not self.model.address:
            raise InputError(
                f"{self.model.label} needs its resource's address. Export AZURE_OPENAI_ENDPOINT, "
                "or give it `base_url`, as in https://NAME.openai.azure.com."
            )
        url, _, query = self.model.address.partition("?")
        root = re.sub(r"(?<!/)/(openai|v1)(/.*)?$", "", url.rstrip("/"))
        path = url.removeprefix(root)
        self._check_deployment(path)
        given = parse_qs(query).get("api-version", [os.environ.get("OPENAI_API_VERSION")])[0]
        dated = bool(given and given[0].isdigit() and "v1" not in path.split("/")[:3])
        base = f"{root}/openai" if dated else f"{root}/openai/v1"
        version = given if dated or query else "v1"
        client = self._sdk.AsyncAzureOpenAI(**options, base_url=base, api_version=version)
        if dated and self.api is openai_api:  # a dated version names the deployment in the path
            base += f"/deployments/{quote(self.model.name)}"
        return client, f"{base}{self.api.ROUTE}?{urlencode({'api-version': version})}"

    def _check_deployment(self, path: str) -> None:
        """Replies from one deployment must not be saved under the id of another."""
        match = re.search("/deployments/([^/]+)", path)
        if match and (deployment := unquote(match[1])).lower() != self.model.name.lower():
            setting = "`base_url`" if self.model.base_url else self.model.provider.url_env
            raise InputError(
                f"{setting} names the deployment {deployment!r}, but the model is {self.model.id}. "
                f"Write the id as 'azure/{deployment}', or cut the URL before /deployments/ to "
                f"reach {self.model.name!r}."
            )

    def _credentials(self, key: str) -> dict[str, str]:
        return {"api-key": key} if key else {}
