// Package bench times the built crewctl beside a plain git loop. docs/performance.md gives the method.
package bench
