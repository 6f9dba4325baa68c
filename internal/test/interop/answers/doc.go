// Package answers compares Sinter's answers to queries with those of Oracle's MySQL server.
// Its tests have the build tag interop.
package answers
