"""The HTML report: `page` fills the template, and each other module draws one kind of picture."""
