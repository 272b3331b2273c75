"""Providers with an OpenAI-compatible endpoint."""

from typing import NamedTuple


class Provider(NamedTuple):
    name: str
    base_url: str
    hosted: bool = True  # and so in need of a key


OPENAI = Provider("OpenAI", "https://api.openai.com/v1")

PROVIDERS = [
    OPENAI,
    Provider("DeepSeek", "https://api.deepseek.com"),
    Provider("Qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
    Provider("Qwen (China)", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
    Provider("Kimi", "https://api.moonshot.ai/v1"),
    Provider("Kimi (China)", "https://api.moonshot.cn/v1"),
    Provider("GLM", "https://api.z.ai/api/paas/v4"),
    Provider("GLM (China)", "https://open.bigmodel.cn/api/paas/v4"),
    Provider("Gemini", "https://generativelanguage.googleapis.com/v1beta/openai"),
    Provider("Anthropic", "https://api.anthropic.com/v1"),
    Provider("OpenRouter", "https://openrouter.ai/api/v1"),
    Provider("Ollama", "http://localhost:11434/v1", hosted=False),
    Provider("LM Studio", "http://localhost:1234/v1", hosted=False),
]


def is_hosted(base_url: str) -> bool:
    return any(provider.hosted and provider.base_url == base_url for provider in PROVIDERS)
