students: 500
