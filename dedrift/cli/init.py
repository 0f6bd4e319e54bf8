import json
from pathlib import Path
from typing import Any

import click

from dedrift.cli import common


@click.command()
@common.project_option
@click.option(
    "--provider",
    metavar="NAME",
    help="openai, azure, anthropic, gemini, bedrock, openrouter, ollama or vllm.",
)
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint.")
@click.option("--model", metavar="NAME", help="The model, for a provider or an endpoint.")
@click.option("--url", metavar="URL", help="Any service that takes JSON.")
@click.option("--body", metavar="JSON", help="""What it takes, as '{"query": "{{text}}"}'.""")
@click.option("--answer", metavar="PATH", help="Where its reply holds the answer, as data.reply.")
@click.option("--api-key-env", metavar="VARIABLE", help="The variable that holds the key.")
def init(directory: Path, **options: Any) -> None:
    """Write a config, a starter suite and the store.

    A file that exists is never overwritten.
    """
    from dedrift.project import start

    agent = {key: value for key, value in options.items() if value is not None}
    if "body" in agent:
        try:
            agent["body"] = json.loads(agent["body"])
        except ValueError as error:
            raise click.BadParameter(f"it is not JSON: {error}.", param_hint="--body") from None
    for path, written in start.init(directory, agent).items():
        common.say(f"{'Wrote' if written else 'Kept'} {path}")
    choose = "" if agent else " set [agent] in dedrift.toml,"
    common.say(f"Next: edit the suite,{choose} and see its answers with `dedrift canary try`.")
