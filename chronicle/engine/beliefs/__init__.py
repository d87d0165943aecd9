"""The stage of a model or a plan. It is loaded only for rules that have one, and leaves inference to `chronicle.hidden`."""
