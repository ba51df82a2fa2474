"""Texts that look like Markdown and are none, which every client must show as written."""

from tools.answers.steps.query_results import _table_line

LITERALS = (
    *("2*3*4", "a*b*c", "2 * 3", "(a+b)*(c+d)*e", "x**2 + y**2", "(x+1)**2", "2米*3米*4米", "5%*3", "x^*"),
    *("*args and **kwargs", "f(*args, **kwargs)", "f(*a,**b)", "char *a,*b", "COUNT(*)", '"*"', "/* note */"),
    *("*.txt", "src/*.js", "**/*.py", "src/**/*.ts", "**/build/**", "*test*.py", ".*a.*", "138****1234"),
    *("__init__.py", "__init__", '__name__ == "__main__"', "_private", "snake_case_name", "文件_名称_备份"),
    *("obj.__dict__", "__attribute__((x))", "_a_.py", "____", "~5 to ~10", "~/a", "3~5天"),
    *(r"C:\Users\_x\.config\*.txt", r"\\server\share", r"\\server\$c\_a", r"D:\*", "C:\\dir\\", r"..\_a"),
    *(r"C:\Program Files (x86)\_old", r"%APPDATA%\_a", r"src\_x\.env", r"\d+\.\d+", r"a\.b", r"a \\ b"),
    *(r"\frac{a_1}{b_2}", r"\{x\}", r"a\,b", "x_{1} + y_{2}", r"\(see above\)"),
    *("$5 and $10", "$5-$10", "US$5", "5$ or 6$", "$5，约合$十", "$HOME/$USER", "$PATH:$HOME", "${a}${b}"),
    *("$(a)$(b)", '"$@"', "handlers[name](event)", "m[0](1)", "f[0]()", "[2]", "<b>", "&amp;"),
    *("长*宽*高", "(长*宽+长*高)*2", "縦*横*高さ", "张*三和李*四", "√2*√3*√5", '3"*4"*5"', "'_a_'"),
    *(r"src\_x", r"tests\__init__.py", r"-name \*.py", r"a\*b", r"\_", r"\$", r"a\|b", r"\[(.*?)\]"),
    *("_my_var", r"\((\d+)\)", r"\(\d{3}\)", r"¯\_(ツ)_/¯"),
    *(r"\((\d+)\)\1", r"\[[^\]]+\]", r"s/\(a\)\(b\)/\2\1/", "$10. R$ 50"),
)
AWKWARD_CELLS = ("count(*)", r"C:\_a\*", r"a\|b | c", "*a* _b_", "`c`", "see [1][2, 3]", "$x$", "$5", "<br>")


def query_table():
    """Return the Markdown of a query's result whose one row is `AWKWARD_CELLS`."""
    width = len(AWKWARD_CELLS)
    return "\n".join(map(_table_line, (["h"] * width, ["-"] * width, AWKWARD_CELLS)))
