# Laid over mini-swe-agent's own mini_textbased.yaml, its settings for models without native tool calls.
agent:
  cost_limit: 0
  max_consecutive_format_errors: 0 # only the time cap ends a run
model:
  model_class: litellm_textbased
  cost_tracking: ignore_errors
  action_regex: "```(?:mswea_bash_command|bash|sh)\\s*\\n(.*?)\\n```" # small models forget the special fence
