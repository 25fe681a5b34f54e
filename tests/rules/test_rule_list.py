from tests.rules.rule_list import PAGE, fresh_page


def test_the_documented_rules_are_the_tables():
    assert PAGE.read_text(encoding="utf-8") == fresh_page(), "run `python -m tests.rules.rule_list`"
