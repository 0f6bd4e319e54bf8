"""Result objects as text, Markdown, HTML and machine formats."""
