from corral.model.flags import RUN_FLAGS

__all__ = ["RUN_FLAGS"]
