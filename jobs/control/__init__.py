"""Looks at and steers studies through their storage alone, with no Ray and no torch."""
