"""What marks an exercise. The source of `judge` is copied into notebooks, so it stands alone."""


def judge(names: list[str], check: str, notebook: dict) -> tuple[str, str]:
    """Run ``check`` on a copy of a notebook's variables, of which ``names`` hold the answer.

    Returns "Right", "Not yet" or "Not answered", and a hint. It raises nothing, so Run All goes on.
    """
    import dis

    import numpy as np

    class Mistake(Exception):
        pass

    def is_blank(value):
        if code := getattr(value, "__code__", None):  # is its body only `return ...`?
            steps = [step.argval for step in dis.get_instructions(code)]
            return len(steps) <= 3 and ... in steps
        parts = list(value.values()) if isinstance(value, dict) else value
        return value is ... or (isinstance(parts, list | tuple) and any(map(is_blank, parts)))

    def expect(holds, hint):
        if not holds:
            raise Mistake(hint)

    def compare(answer, right, hint, *, within=1e-4, known=()):
        """``answer`` is an expression, and ``known`` pairs each typical wrong value with a hint."""
        value, right = np.asarray(eval(answer, scope), float), np.asarray(right, float)
        wanted = f"have the shape {right.shape}" if right.ndim else "be one number"
        expect(value.shape == right.shape, f"`{answer}` should {wanted}; it has {value.shape}.")
        expect(not np.isnan(value).any(), f"`{answer}` holds NaN. {hint}")

        def is_near(value, candidate):
            return np.allclose(value, candidate, rtol=0, atol=within)

        if is_near(value, right):
            return
        for wrong, remark in known:
            expect(not is_near(value, wrong), remark)
        if not is_near(right, 0):
            expect(not is_near(value / 100, right), f"Give `{answer}` as a fraction, not per cent.")
            expect(not is_near(value * 100, right), f"Give `{answer}` in per cent.")
        raise Mistake(f"`{answer}` is not right. {hint}")

    blank = [name for name in names if is_blank(notebook.get(name, ...))]
    scope = {name: value for name, value in notebook.items() if name not in blank}
    scope |= {"np": np, "expect": expect, "compare": compare}
    try:
        exec(check, scope)
    except Mistake as mistake:
        return "Not yet", str(mistake)
    except Exception as error:
        if isinstance(error, NameError) and error.name not in blank:
            return "Not answered", f"Run the cells above first: {error}."
        if not blank:
            failure = f"{type(error).__name__}: {error}"
            return "Not yet", f"Your answer lacks the form that the starter describes ({failure})."
    if blank:
        return "Not answered", f"Fill in {', '.join(f'`{name}`' for name in blank)}."
    return "Right", "The check finds no fault."
