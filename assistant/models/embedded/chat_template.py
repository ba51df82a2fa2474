"""Completing chat templates that offer tools to a model but cannot show a call that it made.

llama.cpp learns how a model writes calls by rendering one. With such a template it neither constrains nor
recognises them, and they reach the user as text.
"""

_CALL = """{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}"""
_CALLS_BY_MARKER = {
    "<tool_call>": "{% for call in message.tool_calls %}<tool_call>\nCALL\n</tool_call>{% endfor %}",
    "<|tool_call|>": "<|tool_call|>[{% for call in message.tool_calls %}CALL"
    "{{ '' if loop.last else ', ' }}{% endfor %}]",
}
# Granite's template explains calls only if there is no system message. SmolLM3's never says when not to.
_WHEN_TO_CALL = (
    "Most messages need no tool: answer those yourself, in plain text. "
    "If one of your tools is needed to answer, reply only with MARKER and the call in JSON."
)
_PREAMBLE = """\
{%- set rewritten = namespace(messages=[]) -%}
{%- for message in messages -%}
    {%- if message.tool_calls -%}
        {%- set calls %}CALLS{% endset -%}
        {%- set message = {"role": "assistant", "content": (message.content or "") + calls} -%}
    {%- elif tools and loop.first and message.role == "system" -%}
        {%- set message = {"role": "system", "content": message.content + "\\n\\nWHEN"} -%}
    {%- endif -%}
    {%- set rewritten.messages = rewritten.messages + [message] -%}
{%- endfor -%}
{%- set messages = rewritten.messages -%}
"""


def with_tool_calls(template: str) -> str:
    """Return the template, extended to show calls in the form that it asks the model to write them in."""
    if "tool_calls" not in template:
        for marker, calls in _CALLS_BY_MARKER.items():
            if marker in template:
                preamble = _PREAMBLE.replace("WHEN", _WHEN_TO_CALL.replace("MARKER", marker))
                return preamble.replace("CALLS", calls.replace("CALL", _CALL)) + template
    return template
