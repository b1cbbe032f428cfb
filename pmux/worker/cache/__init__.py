"""Map outputs that are kept between jobs."""
