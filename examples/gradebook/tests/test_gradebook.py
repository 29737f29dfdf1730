from gradebook import letter, median, summary


def test_a_grade_starts_at_its_boundary():
    assert [letter(90), letter(89.5), letter(60), letter(59)] == ["A", "B", "D", "F"]


def test_median_of_an_odd_number_of_scores():
    assert median([91, 62, 78]) == 78


def test_median_of_an_even_number_of_scores():
    assert median([90, 60, 80, 70]) == 75


def test_median_of_two_scores():
    assert median([70, 80]) == 75


def test_summary_gives_the_median_and_its_grade():
    assert summary({"s1": 95, "s2": 82, "s3": 67}) == "3 students, median 82 (B)"
