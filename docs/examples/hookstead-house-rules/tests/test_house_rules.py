def test_the_house_rules(every_kit):
    every_kit.load("house-rules", log_limit=3)
    assert every_kit.shell("git push origin main").decision == "deny"
    assert every_kit.shell("git log").command.endswith("-n 3")
    assert every_kit.shell("git status").decision is None


def test_commits_carry_the_agents_name(kit):
    kit.load("house-rules", author="Robot")
    assert kit.shell("git commit").env == {"GIT_AUTHOR_NAME": "Robot"}
