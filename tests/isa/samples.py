"""Operands for the rows of the encoding tables."""


def sample_words(row, generator, count):
    """Legal words of a row: with every field at its lowest, at its highest, and then seeded."""
    fields = row.fields.values()
    choices = [[field.values[0] for field in fields], [field.values[-1] for field in fields]]
    choices += [[generator.choice(field.values) for field in fields] for _ in range(count)]
    for values in choices:
        if all(field.holds(value) for field, value in zip(fields, values, strict=True)):
            yield row.match | sum(field.insert(value) for field, value in zip(fields, values, strict=True))
