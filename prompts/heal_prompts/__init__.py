"""Every word said to a model, as templates."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("heal_prompts"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def render(template: str, /, **values: object) -> str:
    """Fill `templates/<template>.md.j2`. The values stay text: they are never read as templates."""
    return _TEMPLATES.get_template(f"{template}.md.j2").render(values).strip()
