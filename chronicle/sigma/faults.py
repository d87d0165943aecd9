"""Turns what goes wrong with one rule into the reason for skipping it."""

from collections.abc import Iterator
from contextlib import contextmanager

import yaml
from sigma.exceptions import SigmaError

from chronicle.language.diagnostics import RuleError
from chronicle.sigma.model import Untranslatable


@contextmanager
def as_untranslatable() -> Iterator[None]:
    try:
        yield
    except RuleError as error:
        raise Untranslatable(error.diagnostics[0].message) from error
    except SigmaError as error:
        raise Untranslatable(str(error)) from error
    except yaml.YAMLError as error:
        raise Untranslatable(f"bad YAML: {getattr(error, 'problem', None) or error}") from error
    except RecursionError as error:
        raise Untranslatable("it is nested too deep") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # pySigma meets some values of the wrong type unprepared.
        raise Untranslatable(f"a part of it has the wrong form ({error})") from error
