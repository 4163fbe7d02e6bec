/* The agent runs on every node, and most of its resident memory is code, which the kernel maps
   64 KiB at a time. This moves what it never runs out from between what it does run.

   The patterns match Rust's v0 symbol names, in which a word follows its length. A pattern that
   has gone stale costs memory and nothing else. */
SECTIONS {
  .text.not_in_agent : {
    *(.text.*8operator* .text.*7applier* .text.*9manifests* .text.*5rules8template*)
    *(.text.*3cli4plan* .text.*3cli7explain* .text.*3cli6status*)
    *(.text.*9yaml_edit* .text.*5rowan* .text.*8schemars* .text.*6gotmpl* .text.*10num_bigint*)
    *(.text.*13jsonpath_rust* .text.*4pest* .text.*17annotate_snippets* .text.*13clap_complete*)
    *(.text.*14regex_automata* .text.*12regex_syntax* .text.*12aho_corasick* .text.*_2h2*)
  }
} INSERT AFTER .text;
