// Records anew what Go and sprig make of the templates in src/rules/template/go_results.txt.
// Run it from within any Go module that has sprig 3: go run path/to/templates.go path/to/go_results.txt
package main

import (
	"log"
	"os"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// The function and its data are as nfd-master has them for a rule that has matched one device.
func result(source string) string {
	matched := map[string]map[string][]map[string]string{"pci": {"device": {{"vendor": "10de"}}}}
	var output strings.Builder
	parsed, err := template.New("").Funcs(sprig.FuncMap()).Option("missingkey=error").Parse(source)
	if err != nil || parsed.Execute(&output, matched) != nil {
		return "! fails"
	}
	return "= " + output.String() + "$"
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the path of go_results.txt")
	}
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	lines := strings.Split(string(text), "\n")
	for at := 1; at < len(lines); at += 2 {
		lines[at] = result(lines[at-1])
	}
	if err := os.WriteFile(os.Args[1], []byte(strings.Join(lines, "\n")), 0o644); err != nil {
		log.Fatal(err)
	}
}
