"""Every word said to a model, as templates."""

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

_TEMPLATES = Environment(
    loader=PackageLoader("heal_prompts"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def render(template: str, /, **values: object) -> str:
    """Fill `templates/<template>.md.j2`. The values stay text: they are never read as templates."""
    return _template(template).render(values).strip()


def compile_first_prompt() -> None:
    """Compiling takes far longer than filling, so it is best done while the model still loads."""
    for name in ("system", "evidence", "background", "ask"):
        _template(name)


def _template(name: str) -> Template:
    return _TEMPLATES.get_template(f"{name}.md.j2")
