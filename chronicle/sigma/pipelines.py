"""Loads pySigma's processing pipelines."""

from functools import lru_cache

from sigma.plugins import InstalledSigmaPlugins
from sigma.processing.pipeline import ProcessingPipeline

from chronicle.language.diagnostics import Place, fault
from chronicle.sigma.faults import as_untranslatable
from chronicle.sigma.model import Pipeline, Untranslatable


@lru_cache(maxsize=1)
def combined(pipelines: tuple[Pipeline, ...]) -> ProcessingPipeline:
    """One that applies them all, in the order of their priorities. Raises RuleError."""
    return sum(sorted(map(_loaded, pipelines), key=lambda one: one.priority), ProcessingPipeline())


def _loaded(pipeline: Pipeline) -> ProcessingPipeline:
    place = Place(pipeline.name, "", 0, 1, 1)
    if pipeline.text is None:
        plugins = InstalledSigmaPlugins.autodiscover(include_backends=False, include_validators=False)
        if pipeline.name not in plugins.pipelines:
            fix = f"give a .yml file, or one of those installed: {', '.join(sorted(plugins.pipelines))}"
            raise fault(place, f"there is no Sigma pipeline '{pipeline.name}'", fix)
        return plugins.get_pipeline_resolver().resolve_pipeline(pipeline.name)
    try:
        with as_untranslatable():
            # pySigma's default policy lets a pipeline run no code, and read no file or URL.
            return ProcessingPipeline.from_yaml(pipeline.text)
    except Untranslatable as error:
        raise fault(place, f"bad Sigma pipeline: {error}") from None
