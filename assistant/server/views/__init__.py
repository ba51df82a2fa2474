"""The fields of responses, as `/docs` and `/openapi.json` describe them."""
