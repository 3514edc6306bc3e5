"""What a certificate may prove beyond its verdict."""

from sepgpu.proof.claims import margin, removal, separation
from sepgpu.proof.claims.claim import Claim

CLAIMS: tuple[type[Claim], ...] = (
    separation.Separation,
    margin.Widest,
    removal.Removal,
)
