"""The stage of a model or a plan. Only rules that have one load it. It leaves inference to `chronicle.hidden`."""
