"""The rules that every extractor which asks a model shares."""

from dormio.proposals.vetting import Proposal, vet

__all__ = ["Proposal", "vet"]
