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
_CALLS_AS_CONTENT = """\
{%- set rewritten = namespace(messages=[]) -%}
{%- for message in messages -%}
    {%- if message.tool_calls -%}
        {%- set calls %}CALLS{% endset -%}
        {%- set message = {"role": "assistant", "content": (message.content or "") + calls} -%}
    {%- endif -%}
    {%- set rewritten.messages = rewritten.messages + [message] -%}
{%- endfor -%}
{%- set messages = rewritten.messages -%}
"""


def with_tool_calls(template: str) -> str:
    """`template`, made to show calls in the form that it asks the model to write them in."""
    if "tool_calls" not in template:
        for marker, calls in _CALLS_BY_MARKER.items():
            if marker in template:
                return _CALLS_AS_CONTENT.replace("CALLS", calls.replace("CALL", _CALL)) + template
    return template
