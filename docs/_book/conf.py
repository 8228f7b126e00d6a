"""Sphinx settings. `build.py` lays out the pages that they apply to."""

from importlib.metadata import version as installed

project = html_title = "cdmirt"
release = installed("cdmirt")
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "reference",
]
include_patterns = ["*.md", "**/*.md", "**/*.ipynb", "api.rst"]

autodoc_default_options = {"show-inheritance": True, "member-order": "bysource"}
autodoc_inherit_docstrings = False  # a method is described once, in the class that declares it
autodoc_typehints = "none"  # the docstrings give types and shapes
default_role = "py:obj"
napoleon_google_docstring = False
# Types stay plain text: the "items" of a shape is no link to `Fit.items`.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
suppress_warnings = ["ref.python"]  # a name that several classes have

myst_enable_extensions = ["amsmath", "attrs_inline", "dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
nb_merge_streams = True
nb_code_prompt_show = "Show the code"
nb_code_prompt_hide = "Hide the code"
copybutton_exclude = ".linenos, .gp, .go"  # prompts and what an example prints
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["book.css"]
html_js_files = ["book.js"]
html_show_copyright = False
html_copy_source = False
mathjax_path = "mathjax/tex-svg-full.js"  # one file, fonts included, so the book reads offline
