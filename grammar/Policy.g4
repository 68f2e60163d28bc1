// The policy language.
//
// Most statements share one form, `entry`, and compiler/check decides which parts each may have:
//
//   memory = 256MiB                    read host "/srv" as "/data" optional
//   const small = 64MiB                deny clone3 if size > 0 with ENOSYS
//   use team.analysis(memory = 1GiB)   allow POST "/v1/search" { schema = "search.json" }
//
// No word is reserved. compiler/syntax/tokens.cpp sits between the lexer and the parser, and makes
// the tokens below from their context. That leaves every decision here LL(1), so the generated
// parser never simulates its automaton, which would cost more than the rest of `policyc check`.
grammar Policy;

tokens {
  START, END,                   // around each statement
  PROFILE, EXPECT, ASSERT,      // as the first word
  FINAL,                        // before the first word
  IF, WITH, BECAUSE, UNTIL, AND, OR, NOT, IN,
  GUARD,                        // the `if` of `assert never network if secret`
  UNIT,                         // a word after a number
  LABEL,                        // a word before `=`, in parentheses
  CALL, INDEX,                  // `(` after a name; `[` after a value, in `expect`
  BROKEN                        // already reported; no rule accepts it
}

file        : statement* EOF ;
statement   : START FINAL? (entry | profile | expect | bound) guard? reason? END ;
block       : OPEN_BRACE statement* CLOSE_BRACE ;
guard       : GUARD operand+ ;
reason      : BECAUSE STRING (UNTIL DATE)? ;

entry       : NAME operand* (ASSIGN value=expression)?
              (IF condition=expression)? (WITH refusal=operand)? block? ;
profile     : PROFILE NAME (CALL (parameter (COMMA parameter)*)? CLOSE_PAREN)? block ;
parameter   : NAME COLON operand (ASSIGN expression)? ;
expect      : EXPECT OPEN_BRACE expectation* CLOSE_BRACE ;
expectation : START expression reason? END ;
bound       : ASSERT expression ;

expression  : conjunction (OR conjunction)* ;
conjunction : comparison (AND comparison)* ;
comparison  : NOT* range (relation=(COMPARE | IN) range)? ;
range       : bitOr (DOTS bitOr)? ;
bitOr       : bitAnd (PIPE bitAnd)* ;
bitAnd      : operand (AMPERSAND operand)* ;
operand     : MINUS* (NAME | STRING | NUMBER UNIT? | list | OPEN_PAREN expression CLOSE_PAREN)
              suffix* ;
list        : OPEN_BRACKET (range (COMMA range)*)? CLOSE_BRACKET ;  // a last comma is dropped
suffix      : DOT NAME
            | INDEX expression CLOSE_BRACKET
            | CALL (argument (COMMA argument)*)? CLOSE_PAREN ;
argument    : (LABEL ASSIGN)? expression ;

NAME          : [a-zA-Z_] WORD* ;
NUMBER        : [0-9] WORD* ('.' [0-9] WORD*)? ;
DATE          : [0-9]+ '-' [0-9]+ '-' [0-9]+ ;
STRING        : '"' CHARACTER* '"' ;
COMPARE       : '==' | '!=' | '<' | '<=' | '>' | '>=' ;
ASSIGN        : '=' ;
DOTS          : '..' ;
DOT           : '.' ;
COMMA         : ',' ;
COLON         : ':' ;
MINUS         : '-' ;
PIPE          : '|' ;
AMPERSAND     : '&' ;
OPEN_PAREN    : '(' ;
CLOSE_PAREN   : ')' ;
OPEN_BRACKET  : '[' ;
CLOSE_BRACKET : ']' ;
OPEN_BRACE    : '{' ;
CLOSE_BRACE   : '}' ;
SEMICOLON     : ';' ;
NEWLINE       : '\n' ;
COMMENT       : '#' ~'\n'* -> skip ;
SPACE         : [ \t]+ -> skip ;

// Mistakes, each with a message of its own. The lexer sees DEL for every byte that is not ASCII.
FOREIGN_COMMENT : '//' ~'\n'* | '/*' ;
UNCLOSED_STRING : '"' CHARACTER* ;
SINGLE_QUOTED   : '\'' ~['\n]* '\'' ;
DASHED_NAME     : [a-zA-Z_] WORD* ('-' WORD+)+ ;
STRAY           : '&&' | '||' | '\u007f'+ | . ;

fragment WORD      : [a-zA-Z0-9_] ;
fragment CHARACTER : ~["\\\n] | '\\' ~'\n' ;
