"""Tables and reports, each defined once for the terminal, Markdown and the site."""
