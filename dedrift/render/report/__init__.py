"""The report. Its wording is shared, as plain text that Markdown and HTML each escape."""
