"""A handoff with Slack on one side and the desk's page on the other."""

from playwright.async_api import expect

from tests.support import eventually, sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.model_server import DEFAULT_REPLY

pytest_plugins = ["tests.support.browser"]


@sqlite_only
async def test_an_agent_helps_someone_in_a_direct_chat(page, start_bot, slack):
    async with start_bot(handoff=True) as bot:
        await slack.command("person A wrong invoice")
        await page.goto(link(bot, token_for(bot, agent="Sam")))
        await page.get_by_role("link", name="Ada (Slack)").click()
        await press(page, "Take over")
        await send(page, "It is 2*15*3 euros")
        await eventually(lambda: "Sam\nIt is 2*15*3 euros" in slack.texts())

        said = await slack.say("It says 80", files=[slack.upload("invoice.txt", b"Total: 85")])
        from_ada = page.get_by_role("article", name="Customer · Ada (Slack)")
        await expect(from_ada).to_contain_text("It says 80")
        await slack.deliver(slack.edit_of(said, "It says 85"))
        await expect(from_ada).to_contain_text("It says 85")
        await press(page, "invoice.txt")
        await expect(page.get_by_role("dialog")).to_contain_text("Total: 85")
        await page.keyboard.press("Escape")

        slack.faults["chat.postMessage"].append("restricted_action")
        await send(page, "Let me look")
        await expect(page.get_by_role("article", name="Sam").last).to_contain_text("was not delivered")
        await expect(page.locator(".handoff-note").last).to_contain_text("restricted_action")

        await slack.say("Hello?")
        await expect(bodies(page).last).to_have_text("Hello?")
        await press(page, "Hand back")
        await eventually(lambda: slack.texts()[-2:] == ["Sam left the conversation.", DEFAULT_REPLY])
        await page.close()
