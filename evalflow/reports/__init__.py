"""A result as people and CI systems read it: HTML, Markdown, JUnit and the terminal."""
