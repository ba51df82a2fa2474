"""A shop's site with the chat on it. See docs/widget.md for how to run it."""

import os
from string import Template

import httpx
import uvicorn
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

THREADKEEP = os.environ.get("THREADKEEP_URL", "http://127.0.0.1:8765")
PAGE = Template("""<!doctype html>
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>The bicycle shop</title>
<h1>The bicycle shop</h1>
<p>You are signed in as customer-1. Ask about order A-88213, or about returns.</p>
<script>
  async function chatToken() {
    const response = await fetch("/chat-token", { method: "POST" });
    if (!response.ok) throw new Error("The shop answered " + response.status);
    return response.json();
  }
</script>
<script src="$threadkeep/widget.js" data-token="chatToken" data-title="The bicycle shop" defer></script>
""")

app = FastAPI()


@app.get("/")
async def home() -> HTMLResponse:
    return HTMLResponse(PAGE.substitute(threadkeep=THREADKEEP))


@app.post("/chat-token")
async def chat_token() -> dict[str, str]:
    """Make a token for whoever is signed in. The service key never leaves this back end."""
    customer = "customer-1"  # A real shop reads this from its own session, and never from the request's body.
    key = {"Authorization": f"Bearer {os.environ['THREADKEEP_API_KEY']}"}
    async with httpx.AsyncClient(base_url=THREADKEEP, headers=key) as client:
        made = await client.post("/v1/tokens", json={"user": customer, "seconds": 900})
    return {"token": made.raise_for_status().json()["token"]}


if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ.get("PORT", "8000")))
