students: 20000
