"""What an event is: its time, its type and its values, whichever format it came in.

A *record* is one input object, as a dict or a row. The `Decoder` makes an `Event` of it.

- `fields` and `time_choice` find the fields that hold the time and the type.
- `time_reader` turns what is written there into nanoseconds, with the help of `dates`, `day` and `repeated_hour`.
- `values` says when two values are equal.

What must stay true:

- Nothing here reads a file or a clock, or imports Arrow. The engine depends on this package, and mypyc
  compiles most of it.
- A time is an exact integer of nanoseconds. One that has several readings is refused, never guessed.
- The service decodes its log again at each replay. So whoever changes which time or type a record gets
  must raise the version in `service/store/packing.py`.
"""
