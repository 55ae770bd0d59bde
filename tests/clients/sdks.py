"""The official clients as a user makes them, less the retries that would hide a failure."""

import anthropic
import openai

OPTIONS = {"max_retries": 0, "timeout": 60}


def openai_client(origin, key="test-key"):
    return openai.OpenAI(base_url=f"{origin}/v1", api_key=key, **OPTIONS)


def anthropic_client(origin, key="test-key"):
    return anthropic.Anthropic(base_url=origin, api_key=key, **OPTIONS)


def user(text):
    return {"role": "user", "content": text}
