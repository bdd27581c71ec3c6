"""`azure/`: OpenAI's formats, at a customer's own resource."""

import os
import re
from typing import Any
from urllib.parse import parse_qs, quote, urlencode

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
        given = parse_qs(query).get("api-version", [os.environ.get("OPENAI_API_VERSION")])[0]
        root = re.sub(r"(?<!/)/(openai|v1)(/.*)?$", "", url.rstrip("/"))
        dated = bool(given and given[0].isdigit() and "/v1" not in url.removeprefix(root))
        base = f"{root}/openai" + "/v1" * (not dated)
        version = given if dated or query else "v1"
        client = self._sdk.AsyncAzureOpenAI(**options, base_url=base, api_version=version)
        if dated and self.api is openai_api:  # a dated version names the deployment in the path
            named = re.search("/deployments/([^/]+)", url)
            base += f"/deployments/{named[1] if named else quote(self.model.name)}"
        return client, f"{base}{self.api.ROUTE}?{urlencode({'api-version': version})}"

    def _credentials(self, key: str) -> dict[str, str]:
        return {"api-key": key} if key else {}
