use proptest::prelude::*;

use super::{Budget, Element, Matched, Template};
use crate::compact::Pairs;
use crate::syntax::names;

fn render(source: &str) -> Result<String, String> {
    let device: Pairs = [("vendor", "10de")].into_iter().collect();
    let matched = Matched::from([("pci", [("device", vec![Element::Instance(&device)])].into())]);
    Template::parse(source)?.render(&matched, &mut Budget::among(1))
}

/// The file has each template, then what Go 1.26 with sprig 3.3 made of it: `= output$` or `! fails`.
#[test]
fn results_equal_those_of_go_and_sprig() {
    let lines: Vec<_> = include_str!("go_results.txt").lines().collect();
    let differences = lines.as_chunks().0.iter().filter_map(|[source, expected]| {
        let result = render(source);
        let ours = result.as_ref().map_or("! fails".into(), |output| format!("= {output}$"));
        (ours != *expected)
            .then(|| format!("{source}\n  Go:   {expected}\n  ours: {ours} {:?}\n", result.err()))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn dict_functions_take_the_matched_elements() {
    let source = r#"{{ hasKey . "pci" }} {{ keys . }} {{ get (first .pci.device) "vendor" }} {{ index . "usb" "device" | len }}"#;
    assert_eq!(render(source).unwrap(), "true [pci] 10de 0");
}

#[test]
fn unstable_functions_are_refused_by_name() {
    for (name, family) in
        [("now", "clock"), ("randInt", "random"), ("genCA", "certificate"), ("env", "environment")]
    {
        let error =
            render(&format!("{{{{ if false }}}}{{{{ {name} }}}}{{{{ end }}}}")).unwrap_err();
        assert!(error.contains(&format!("{name} is refused, like all {family}")), "{error}");
    }
}

#[test]
fn every_way_to_run_away_meets_a_limit() {
    let fan_out: String = (0..30)
        .map(|at| {
            format!(
                r#"{{{{define "{at}"}}}}{{{{template "{0}"}}}}{{{{template "{0}"}}}}{{{{end}}}}"#,
                at + 1
            )
        })
        .collect();
    for source in [
        &format!(r#"{fan_out}{{{{define "30"}}}}{{{{end}}}}{{{{template "0"}}}}"#),
        r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#,
        r#"{{ $s := "x" }}{{ range 60 }}{{ $s = cat $s $s }}{{ end }}"#,
        "{{ $l := list }}{{ range 40 }}{{ $l = list $l $l }}{{ end }}",
        "{{ $l := list }}{{ range 10000 }}{{ $l = list $l }}{{ end }}",
        r#"{{ $d := dict }}{{ set $d "self" $d }}"#,
        r#"{{ $d := dict }}{{ range 1000000 }}{{ $n := dict }}{{ $_ := set $d "n" $n }}{{ $d = $n }}{{ end }}"#,
        &format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(3000)),
        r#"{{ $k := repeat 1000000 "a" }}{{ $d := dict $k 1 }}{{ range 1000000 }}{{ $_ := hasKey $d $k }}{{ end }}"#,
        r#"{{ regexFindAll "A" (repeat 200000 "A") -1 }}"#,
        r#"{{ repeat 9999999999 "ab" }}"#,
        "{{ until 9999999999 }}",
        "{{ until 100000 | uniq }}",
        r#"{{ indent 999999 (repeat 9999 "\n") }}"#,
        r#"{{ $s := repeat 99999 "a" }}{{ replace "a" $s $s }}"#,
        r#"{{ $s := repeat 99999 "a" }}{{ regexReplaceAll "a" $s $s }}"#,
        r#"{{ join (repeat 99999 "a") (until 99999) }}"#,
        r#"{{ printf (repeat 9999 "%60000[1]s") "a" }}"#,
        r#"{{ range 9999 }}{{ $_ := regexMatch (print "a" .) "" }}{{ end }}"#,
    ] {
        let error = render(source).unwrap_err();
        assert!(error.contains("the limit of"), "{source}: {error}");
    }
}

#[test]
fn long_lookup_chains_and_big_dicts_are_within_the_limits() {
    let chain = format!("{{{{if 0}}}}{}{{{{else}}}}last{{{{end}}}}", "{{else if 0}}".repeat(250));
    assert_eq!(render(&chain).unwrap(), "last");
    let filling =
        "{{ $d := dict }}{{ range 5000 }}{{ $_ := set $d (toString .) 1 }}{{ end }}{{ len $d }}";
    assert_eq!(render(filling).unwrap(), "5000");
}

#[test]
fn as_label_value_keeps_a_product_name_readable() {
    let source = r#"{{ asLabelValue " ThinkSystem SR650 V3 -[7D76]- " }}"#;
    assert_eq!(render(source).unwrap(), "ThinkSystem_SR650_V3_-_7D76");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::testing::seeded() })]
    #[test]
    fn as_label_value_always_gives_a_valid_value(text in "[a-c_. é(-]{0,90}") {
        let value = render(&format!("{{{{ asLabelValue `{text}` }}}}")).unwrap();
        prop_assert_eq!(names::check_value(&value), Ok(()));
    }

    #[test]
    fn no_function_panics_on_odd_arguments(
        name in prop::sample::select(super::functions::names()),
        arguments in prop::collection::vec(prop::sample::select(ODD_VALUES), 1..=3),
    ) {
        for count in 0..=arguments.len() {
            let result = render(&format!("{{{{ {name} {} }}}}", arguments[..count].join(" ")));
            let place = format!("line 1: {name}: ");
            prop_assert!(result.err().is_none_or(|error| error.starts_with(&place)));
        }
    }
}

#[rustfmt::skip]
const ODD_VALUES: &[&str] = &[
    "0", "-1", "5", "8", "9223372036854775807", "-9223372036854775807", "1e308", "nil", r#""""#,
    r#""é é  éééééé""#, r#""é é  éééééé""#, "(list)", "(list nil 1)", "(dict)", ".",
];

#[test]
fn fuzzed_templates_stay_within_their_limits() {
    let samples = Vec::from_iter(include_str!("go_results.txt").lines().step_by(2));
    let words = "{{ }} ( ) | $ . := {{end}} {{else}} range with define template printf %*d %9999999d repeat until list dict";
    crate::testing::fuzz(&samples, words, |source| match render(source) {
        Ok(output) => {
            assert!(output.len() <= super::budget::MAX_OUTPUT_BYTES);
            "rendered".into()
        }
        Err(problem) => problem,
    });
}
