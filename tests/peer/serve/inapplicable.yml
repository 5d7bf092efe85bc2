# The scenarios that ask a server for something that no Cline plugin can register.
server:
  # A tool has no way to ask the client's model, or to put a form of its own to the user.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  # The only resources are skills: text, at `skill://` addresses, with no templates or subscriptions.
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - resources-subscribe
  - resources-unsubscribe
  # A command takes text, with no completions, and answers with text.
  - completion-complete
  - prompts-get-embedded-resource
  - prompts-get-with-image
