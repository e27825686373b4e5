// Word vectors alone.
import '../lib/bidaf.libsonnet'
