from dormio import Agent

MODELS = {
    "anthropic": "claude-sonnet-5-6",
    "openai": "gpt-5",
    "deepseek": "deepseek-v4-pro",
    "gemini": "gemini-3-pro-preview",
    "ollama": "qwen3",
}


def agent_for(provider, url, tools=(), *, config=None, clock=None, **options):
    """An agent on the provider's real client, which tries each request once."""
    options |= {"base_url": url} | ({} if provider.startswith("ollama") else {"max_retries": int(provider == "gemini")})
    model = provider if ":" in provider else f"{provider}:{MODELS[provider]}"
    config = {"model_options": options, **(config or {})}
    return Agent(model, tools=tools, embedder="off", config=config, **({"clock": clock} if clock else {}))
