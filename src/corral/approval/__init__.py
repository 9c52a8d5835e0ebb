"""From a verdict to a person's answer: terminal, queue, page, webhook, signatures."""

from corral.approval.how_to_ask import HowToAsk
from corral.approval.question import Answer, Channel, Question

__all__ = ["Answer", "Channel", "HowToAsk", "Question"]
