// FastQA as its authors coded it, without characters: Wu et al.'s system with every switch thrown.
local switches = import '../lib/fastqa_switches.libsonnet';

std.foldl(function(config, switch) config + switch, std.objectValues(switches), import 'wu.jsonnet')
