"""The steps that plans are made of, for front ends that write their own. The worker defines them."""

from pmux.worker.wire.steps import *
