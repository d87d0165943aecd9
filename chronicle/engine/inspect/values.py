"""The values of variables, by name instead of by the engine's slots."""

from chronicle.engine.results.recognition import Recognition

# Canonical values, by the name of a variable.
Values = dict[str, object]


def values_of(recognition: Recognition) -> Values:
    return {name: recognition.values[slot] for name, slot in recognition.form.slots.items()}


def has_values(recognition: Recognition, where: Values) -> bool:
    """Whether it gives each of these variables that value."""
    slots = recognition.form.slots
    return all(name in slots and recognition.values[slots[name]] == where[name] for name in where)
